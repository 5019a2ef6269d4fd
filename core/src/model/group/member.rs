//! Adding members to a group, from decoded fields or from their subscription bytes.

use super::{Group, Limit, RackId, TopicId};
use crate::model::options::{bad_weight, is_weight};
use crate::wire::{Partitions, Settings, Subscription, UserData};
use crate::{Cause, DEFAULT_WEIGHT, Error, Result};

/// A member's fields, apart from its lists of topics and partitions.
#[derive(Clone, Copy, Debug)]
pub struct MemberInfo<'a> {
    pub id: &'a str,
    pub instance_id: Option<&'a str>,
    pub rack: Option<&'a str>,
    /// Overrides the host in `user_data`.
    pub host: Option<&'a str>,
    /// Overrides the weight in `user_data`.
    pub weight: Option<u32>,
    /// Negative for none, and then the one in `user_data` counts.
    pub generation: i32,
    pub user_data: Option<&'a [u8]>,
}

impl Default for MemberInfo<'_> {
    fn default() -> Self {
        Self {
            id: "",
            instance_id: None,
            rack: None,
            host: None,
            weight: None,
            generation: -1,
            user_data: None,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Member {
    pub instance: Option<u32>,
    pub rack: RackId,
    /// Its id in [`Group::host_names`].
    pub host: Option<u32>,
    pub weight: u32,
    pub generation: i32,
    /// Its id in [`Group::subscriptions`].
    pub topics: u32,
    /// What a stickyrack member says that it would use as leader.
    pub settings: Option<Settings>,
    pub cause: Option<Cause>,
    pub unreadable: bool,
}

/// Takes a member's topics and claims. The member is complete when this is dropped.
pub struct MemberBuilder<'a> {
    group: &'a mut Group,
    /// Set when the member has an earlier member's topics.
    shared_topics: Option<u32>,
    /// The `previous` list of the member's userData.
    remembered: Option<Partitions<'a>>,
}

impl Group {
    pub fn add_member<'a>(&'a mut self, info: MemberInfo<'a>) -> Result<MemberBuilder<'a>> {
        Limit::MEMBERS.check(self.members.len() + 1)?;
        if let Some(weight) = info.weight.filter(|&weight| !is_weight(weight)) {
            return Err(Error::input(bad_weight(weight)));
        }
        if self.member_ids.find(info.id.as_bytes()).is_some() {
            return Err(Error::input(format!("member id {:?} is used twice", info.id)));
        }
        if let Some(id) = info.instance_id.filter(|id| self.instance_ids.find(id.as_bytes()).is_some()) {
            return Err(Error::input(format!("instance id {id:?} is used twice")));
        }
        let sent = info.user_data.and_then(UserData::read).unwrap_or_default();
        let rack = self.rack(info.rack.unwrap_or_default());
        let user_data = sent.unfolded(&mut self.extension);
        let host = info.host.or(user_data.host).filter(|host| !host.is_empty());
        let generation = if info.generation >= 0 { Some(info.generation) } else { user_data.generation };
        self.member_ids.intern(info.id);
        let member = Member {
            instance: info.instance_id.map(|id| self.instance_ids.intern(id)),
            rack,
            host: host.map(|host| self.host_names.intern(host)),
            weight: info.weight.or(user_data.weight).unwrap_or(DEFAULT_WEIGHT),
            generation: generation.unwrap_or(-1).max(-1),
            topics: 0,
            settings: user_data.settings,
            cause: user_data.cause,
            unreadable: false,
        };
        for (name, readings) in user_data.loads.iter().flat_map(|it| it.runs()) {
            let Ok(name) = str::from_utf8(name) else { continue };
            let topic = TopicId(self.topic_names.intern(name));
            self.readings.extend(readings.filter_map(|(number, it)| Some(((topic, number), it?))));
        }
        self.members.push(member);
        self.open_topics.clear();
        self.last_topic_bytes.clear();
        Ok(MemberBuilder { group: self, shared_topics: None, remembered: sent.previous })
    }

    /// Adds a member from the bytes of its JoinGroup request.
    ///
    /// If they cannot be read, the member gets no partitions and a warning; that is no error.
    pub fn add_member_bytes(&mut self, id: &str, instance_id: Option<&str>, bytes: &[u8]) -> Result<()> {
        let info = MemberInfo { id, instance_id, ..MemberInfo::default() };
        let Some(subscription) = Subscription::read(bytes, &self.last_topic_bytes) else {
            return self.add_unreadable(info);
        };
        let Subscription { topics, user_data, owned, generation, rack } = subscription;
        let has_same_topics = topics.bytes() == self.last_topic_bytes;
        let mut member = self.add_member(MemberInfo { rack, generation, user_data, ..info })?;
        let mut topic = TopicId::default();
        if has_same_topics {
            member.subscribe_like_last()?;
        } else {
            for name in topics.iter() {
                topic = member.group.topic_after(topic, name);
                member.subscribe(topic)?;
            }
        }
        for (name, partitions) in owned.iter() {
            topic = member.group.topic_after(topic, name);
            member.group.owned.extend(partitions.map(|partition| (topic, partition)));
        }
        drop(member);
        self.last_topic_bytes.extend_from_slice(topics.bytes());
        Ok(())
    }

    fn add_unreadable(&mut self, info: MemberInfo) -> Result<()> {
        let index = self.members.len();
        self.add_member(info)?;
        self.members[index].unreadable = true;
        Ok(())
    }

    /// Names a topic from the wire. Clients sort their lists, so it is often the next one.
    #[inline(always)]
    fn topic_after(&mut self, last: TopicId, name: &[u8]) -> TopicId {
        if self.topic_names.is_named(last.0 + 1, name) { TopicId(last.0 + 1) } else { self.topic_named(name) }
    }

    fn topic_named(&mut self, name: &[u8]) -> TopicId {
        match self.topic_names.find(name) {
            Some(topic) => TopicId(topic),
            None => self.topic(&String::from_utf8_lossy(name)),
        }
    }
}

impl MemberBuilder<'_> {
    /// The same as [`Group::topic`].
    #[inline]
    pub fn topic(&mut self, name: &str) -> TopicId {
        self.group.topic(name)
    }

    #[inline]
    pub fn subscribe(&mut self, topic: TopicId) -> Result<()> {
        self.group.subscription_count += 1;
        Limit::SUBSCRIPTIONS.check(self.group.subscription_count)?;
        self.group.open_topics.push(topic.0);
        Ok(())
    }

    /// Subscribes to exactly the topics of the member added before this one.
    pub(super) fn subscribe_like_last(&mut self) -> Result<()> {
        let [.., last, _] = self.group.members[..] else {
            return Err(Error::input("the first member cannot share the topics of the one before"));
        };
        self.shared_topics = Some(last.topics);
        self.group.subscription_count += self.group.subscriptions[last.topics].len();
        Limit::SUBSCRIPTIONS.check(self.group.subscription_count)
    }

    /// The member says that it is consuming this partition.
    #[inline]
    pub fn own(&mut self, topic: TopicId, partition: i32) {
        self.group.owned.push((topic, partition));
    }

    /// The member held this partition before, and is not consuming it now.
    #[inline]
    pub fn previous(&mut self, topic: TopicId, partition: i32) {
        self.group.previous.push((topic, partition));
    }
}

impl Drop for MemberBuilder<'_> {
    fn drop(&mut self) {
        let group = &mut *self.group;
        let member = group.owned.finish_row();
        group.members[member as usize].topics =
            self.shared_topics.unwrap_or_else(|| group.subscriptions.intern(&group.open_topics));
        if let Some(remembered) = self.remembered {
            // Some clients repeat in userData what they are consuming, which is not `previous`.
            group.owned.row_mut(member).sort_unstable();
            let mut topic = TopicId::default();
            for (name, partitions) in remembered.iter() {
                topic = group.topic_after(topic, name);
                let owned = &group.owned[member];
                let claims = partitions.map(|partition| (topic, partition));
                group.previous.extend(claims.filter(|claim| owned.binary_search(claim).is_err()));
            }
        }
        group.previous.finish_row();
    }
}
